"""`graphpm bisect`: finds the one run of one pass that makes a test fail."""
