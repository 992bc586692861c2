// Package docs tests the manual: that its Go code is quoted from examples which run, that its commands work, and that its
// links lead somewhere.
package docs
