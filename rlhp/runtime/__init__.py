"""Runtimes move messages between components. The supervisor drives either one."""
