"""Renders people with known 3D poses. Needs the `training` extra and OpenGL through EGL."""
