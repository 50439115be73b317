"""What graphpm sends between workers and writes to disk. Every format has a version."""
