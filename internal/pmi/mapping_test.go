package pmi_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/verbena-mpi/verbena/internal/pmi"
)

func TestParseMapping(t *testing.T) {
	for text, want := range map[string][]int32{
		"(vector,(0,1,1))":                   {0, 0, 0, 0, 0, 0, 0},
		"(vector,(0,3,1))":                   {0, 1, 2, 0, 1, 2, 0},
		"(vector,(0,1,4),(1,1,3))":           {0, 0, 0, 0, 1, 1, 1},
		"(vector,(0,2,2),(0,1,3))":           {0, 0, 1, 1, 0, 0, 0},
		"(vector,(0,2000000000,2000000000))": {0, 0, 0, 0, 0, 0, 0},
	} {
		got, err := pmi.ParseMapping(text, len(want))
		assert.NoError(t, err, text)
		assert.Equal(t, want, got, text)
	}
	for _, text := range []string{"", "ring", "(vector)", "(vector,(0,1,0))", "(vector,(0,1))", "(vector,(0,1,1)"} {
		_, err := pmi.ParseMapping(text, 7)
		assert.ErrorContains(t, err, "malformed", text)
	}
}
