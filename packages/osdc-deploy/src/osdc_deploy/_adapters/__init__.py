"""One file for each outside system. Each turns that system's failures into DeployErrors."""
