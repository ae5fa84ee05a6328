"""The experiments of Jones et al. (2020) and Zhu & Rao (2023), on robustnlp's public names alone."""
