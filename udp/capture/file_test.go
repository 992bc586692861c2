package capture

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyACaptureIsReplaced(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, nil, 0o666))
	for range 2 {
		r, err := Create(path, 0, nil)
		require.NoError(t, err)
		require.NoError(t, r.Close())
	}
	for _, content := range []string{"#!/bin/sh\n", "\n"} {
		require.NoError(t, os.WriteFile(path, []byte(content), 0o666))
		_, err := Create(path, 0, nil)
		assert.ErrorContains(t, err, "exists and is another kind of file")
		left, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.Equal(t, content, string(left))
	}
}

func TestCaptureIsPrivateAndHasOneWriter(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	r, err := Create(path, 0, nil)
	require.NoError(t, err)
	defer r.Close()
	info, err := os.Stat(path)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode().Perm())
	_, err = Create(path, 0, nil)
	assert.ErrorContains(t, err, "another job is writing it")
}
