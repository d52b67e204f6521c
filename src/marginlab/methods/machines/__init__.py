"""The linear SVM and the multi-hyperplane machines."""
