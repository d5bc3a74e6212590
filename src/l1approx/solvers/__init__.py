"""Optimisers over residuals and Jacobians. They know nothing of networks."""
