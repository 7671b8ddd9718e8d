"""Chooses and runs the methods behind LinearSVC and LinearSVR. Nothing here knows of estimators."""
