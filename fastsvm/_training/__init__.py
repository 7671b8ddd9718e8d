"""From validated rows and labels to a KernelModel. Nothing here knows of estimators."""
