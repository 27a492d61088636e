"""Runs a built-in sweep without the command line."""

from ptojax.sweep.base.subject import Job
from ptojax.sweep.builtin.subject import BuiltInSubject
from ptojax.sweep.running.run import run_jobs


def run_sweep(sweep, cases, seed):
    return run_jobs([Job(BuiltInSubject(sweep), cases, seed)])[0]
