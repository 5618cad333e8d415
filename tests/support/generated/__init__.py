"""Seeded random CUDA programs, and an oracle that judges them without the detector."""
