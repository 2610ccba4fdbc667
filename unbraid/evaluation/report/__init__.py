"""`unbraid evaluate --report`: the analyses of DiHRL's §7, for any model."""
