package main

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLostTaskIsDoneAgain(t *testing.T) {
	for _, wire := range [...]string{"roce", "iwarp-udp", "iwarp-tcp"} {
		t.Run(wire, func(t *testing.T) {
			got, err := run(wire, 2, t.Logf)
			require.NoError(t, err)
			assert.Equal(t, tally{answers: tasks, primes: primesInAll, reassigned: 1}, got)
		})
	}
}

func TestBadFlagsAreRefused(t *testing.T) {
	_, err := run("roce", 0, t.Logf)
	assert.ErrorContains(t, err, "-workers must be positive")
	_, err = run("pigeon", 1, t.Logf)
	assert.ErrorContains(t, err, `unknown wire "pigeon"`)
}

func TestNeitherMPINorTheLauncherIsLinked(t *testing.T) {
	packages, err := exec.CommandContext(t.Context(), "go", "list", "-buildvcs=false", "-deps", ".").Output()
	require.NoError(t, err)
	assert.Contains(t, string(packages), "/verbena/mpidev\n")
	assert.NotRegexp(t, `(?m)/verbena/(mpi|coll|tools|internal/pmi)(/|$)|^os/signal$`, string(packages))
}
