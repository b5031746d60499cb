"""The Python binding of the step library. It imports only the standard library.

errors     the exceptions that the binding reports
server     the callbacks that the library calls
loading    imports the user's function and calls inputs()
identity   checks that the imported function is the object that pairbench.compare received
state      the arguments of one seed: detects and undoes the changes that a step makes to them
walker     traverses any value, and classifies each of its members
collector  stores what the walker finds as named arrays, scalars and descriptions
arrays     locates the memory of NumPy, JAX, DLPack and CUDA arrays
objects    reads the members of other objects, and formats dictionary keys as names
pytorch    reads and restores tensors, modules and optimizers
undo       restores containers and attributes to their saved contents
"""
