// Release builds an archive of the command, an example and the manual for each platform, and a file of their checksums.
// One commit and one version of Go always give the same bytes. From the module's root:
//
//	go run ./tools/release [-o DIRECTORY] [SYSTEM/ARCH...]
package main

import (
	"crypto/sha256"
	"debug/buildinfo"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

var platforms = []string{"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64"}

// programs has the package of each program in an archive. The example is where the README's command looks for it.
var programs = map[string]string{"verbena": "./tools/verbena", "examples/cg": "./examples/cg"}

// documents are the files of an archive, as git names them.
var documents = []string{":(glob)*.md", ":(glob)LICEN[CS]E*", "docs"}

func main() {
	log.SetFlags(0)
	log.SetPrefix("release: ")
	out := flag.String("o", "dist", "write the archives and SHA256SUMS to `DIRECTORY`")
	flag.Parse()
	chosen := platforms
	if flag.NArg() > 0 {
		chosen = slices.Compact(slices.Sorted(slices.Values(flag.Args())))
	}
	if err := release(*out, chosen); err != nil {
		log.Fatal(err)
	}
}

func release(out string, chosen []string) error {
	for _, platform := range chosen {
		if !slices.Contains(platforms, platform) {
			return fmt.Errorf("%q is not one of the platforms %v", platform, platforms)
		}
	}
	// Nothing is written until all is built: a new file in the checkout would mark the later programs as changed.
	var sums []byte
	results := map[string][]byte{}
	for _, platform := range chosen {
		name, files, err := collect(platform)
		if err != nil {
			return err
		}
		archive, err := pack(name, files)
		if err != nil {
			return err
		}
		results[name+".tar.gz"], sums = archive, fmt.Appendf(sums, "%x  %s.tar.gz\n", sha256.Sum256(archive), name)
		log.Print("built ", name)
	}
	results["SHA256SUMS"] = sums
	if err := os.MkdirAll(out, 0o777); err != nil {
		return err
	}
	for name, content := range results {
		if err := os.WriteFile(filepath.Join(out, name), content, 0o666); err != nil {
			return err
		}
	}
	return nil
}

// collect returns the name of a platform's archive, and its files.
func collect(platform string) (name string, files map[string][]byte, err error) {
	files = map[string][]byte{}
	listed, err := output(nil, "git", append([]string{"ls-files", "--"}, documents...)...)
	if err != nil {
		return "", nil, err
	}
	for path := range strings.SplitSeq(listed, "\n") {
		if files[path], err = os.ReadFile(path); err != nil {
			return "", nil, err
		}
	}
	var version string
	var linked []string
	for path, pkg := range programs {
		var info *buildinfo.BuildInfo
		if files[path], info, err = build(pkg, platform); err != nil {
			return "", nil, err
		}
		version = info.Main.Version
		for _, module := range info.Deps {
			linked = append(linked, module.Path)
		}
	}
	files["NOTICES"], err = notices(linked)
	return "verbena-" + version + "-" + strings.ReplaceAll(platform, "/", "-"), files, err
}

// build lets nothing of this machine, or of its user's settings, into a program.
func build(pkg, platform string) ([]byte, *buildinfo.BuildInfo, error) {
	dir, err := os.MkdirTemp("", "verbena-release-")
	if err != nil {
		return nil, nil, err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "program")
	system, arch, _ := strings.Cut(platform, "/")
	env := []string{"GOOS=" + system, "GOARCH=" + arch, "GOAMD64=v1", "GOARM64=v8.0", "CGO_ENABLED=0", "GOWORK=off", "GOFLAGS=-trimpath"}
	if _, err := output(env, "go", "build", "-buildvcs", "-ldflags=-w", "-o", path, pkg); err != nil {
		return nil, nil, err
	}
	info, err := buildinfo.ReadFile(path)
	if err != nil {
		return nil, nil, err
	}
	content, err := os.ReadFile(path)
	return content, info, err
}

func output(env []string, name string, args ...string) (string, error) {
	cmd := exec.Command(name, args...)
	cmd.Env, cmd.Stderr = append(cmd.Environ(), env...), os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w", name, args[0], err)
	}
	return strings.TrimSpace(string(out)), nil
}
