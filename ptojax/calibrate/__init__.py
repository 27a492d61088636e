"""Fits the cost model to measurements: the work behind `ptojax calibrate`."""
