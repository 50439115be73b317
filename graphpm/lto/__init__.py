"""Link-time optimization: lld resolves symbols, graphpm optimizes, and lld links."""
