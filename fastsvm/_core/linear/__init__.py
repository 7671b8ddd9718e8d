"""The solvers of LinearSVC and LinearSVR. The sources are in src/linear."""
