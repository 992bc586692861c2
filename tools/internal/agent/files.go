package agent

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/verbena-mpi/verbena/tools/internal/cache"
	"github.com/verbena-mpi/verbena/tools/internal/control"
)

// obtainProgram returns the path by which this host runs an app.
func (a *agent) obtainProgram(app control.App) (string, error) {
	file := app.Program
	own, err := lookUp(app)
	switch {
	case err == nil && (file.Installed || file.ID == ""):
		return own, nil
	case file.Unfit != "":
		return "", fmt.Errorf("%w, and %s", err, file.Unfit)
	case file.ID == "":
		return "", err
	}
	return a.obtain(file)
}

// lookUp finds the host's own program as a shell would that had the ranks' directory and PATH.
func lookUp(app control.App) (string, error) {
	path := app.Program.Path
	if strings.Contains(path, "/") && !filepath.IsAbs(path) {
		path = filepath.Join(app.Dir, path)
	}
	if own, set := os.LookupEnv("PATH"); set {
		defer os.Setenv("PATH", own)
	} else {
		defer os.Unsetenv("PATH") // an empty one would hide the default of the ranks' shells
	}
	for _, setting := range app.Env {
		if value, ok := strings.CutPrefix(setting, "PATH="); ok {
			os.Setenv("PATH", value)
		}
	}
	return exec.LookPath(path)
}

// obtain returns the path of a file with the launcher's content: the host's own, or else one in the cache.
func (a *agent) obtain(file control.File) (string, error) {
	if file.ID == "" || hasSame(file) {
		return file.Path, nil
	}
	path, err := a.cache.Get(file.ID, filepath.Base(file.Path), func(w io.Writer) error { return a.fetch(w, file) })
	if err != nil {
		return "", fmt.Errorf("cannot copy %s: %w", file.Path, err)
	}
	a.lease(path)
	return path, nil
}

// hasSame distrusts a stranger's file, which could be forged or swapped in a directory such as /tmp.
func hasSame(file control.File) bool {
	own, err := cache.Open(file.Path)
	if err != nil {
		return false
	}
	own.Close()
	return filepath.IsAbs(file.Path) && own.ID == file.ID && (own.Owner == file.Owner || own.Owner == os.Geteuid() || own.Owner == 0)
}

// fetch takes the whole file even if it cannot be written, as the launcher hears no report until it has sent that.
func (a *agent) fetch(w io.Writer, file control.File) (failed error) {
	a.launcher.Send(control.Want{ID: file.ID})
	for left := file.Size; left > 0; {
		piece, err := expect[control.Piece](a.orders)
		if err != nil {
			return err
		}
		if left -= int64(len(piece.Data)); failed == nil {
			_, failed = w.Write(piece.Data)
		}
	}
	return failed
}

// lease keeps a file for as long as the job runs, if it is in the cache.
func (a *agent) lease(path string) {
	if a.cache.Holds(path) {
		a.cached = append(a.cached, path)
		a.cache.Renew(path)
	}
}

func (a *agent) renewLeases() {
	for _, path := range a.cached {
		a.cache.Renew(path)
	}
}
