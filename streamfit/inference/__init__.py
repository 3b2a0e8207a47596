"""Model comparison and confidence intervals."""
