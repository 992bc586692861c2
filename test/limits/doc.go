// Package limits tests docs/limits.md: that what is past a limit is refused, and that costs below it grow with the work.
package limits
