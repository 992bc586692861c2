package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
)

// version describes a build. The go command records the commit only when it builds in a checkout, and not for go run.
func version(info *debug.BuildInfo) string {
	text := cmp.Or(info.Main.Version, "(devel)")
	for _, setting := range info.Settings {
		if setting.Key == "vcs.revision" {
			text += ", commit " + setting.Value
		}
	}
	return fmt.Sprintf("%s, %s %s/%s", text, info.GoVersion, runtime.GOOS, runtime.GOARCH)
}
