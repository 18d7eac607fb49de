"""Checks answers to tasks in KernelBench's file format: `python -m lockstep.tasks TASK ANSWER`."""
