"""SoCs, their compilers and devices, and building a kernel library for one."""
