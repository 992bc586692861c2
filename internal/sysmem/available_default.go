//go:build !darwin

package sysmem

import "os"

// Available returns the room that there is now.
func Available() Room { return Read(os.DirFS("/")) }
