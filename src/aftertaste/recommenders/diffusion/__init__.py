"""The diffusion family, and the routes that compute it. `model` has the arithmetic."""
