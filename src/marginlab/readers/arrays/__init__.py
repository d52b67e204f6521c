"""Binary files of arrays: NumPy's, MNIST's and CIFAR-10's."""
