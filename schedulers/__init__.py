"""Schedules, which decide what is split and how, and the Dask schedulers that run the tasks."""
