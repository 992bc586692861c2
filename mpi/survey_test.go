package mpi

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/mpi/settings"
)

func TestRanksCompeteForAQuotaOnlyIfTheyShareIt(t *testing.T) {
	for name, c := range map[string]struct {
		groups     string // a letter for each rank
		poolSize   int
		neighbours int
		crowded    bool
	}{
		"a container each":      {"abcd", 64, 1, false},
		"two in a container":    {"aabb", 64, 2, false},
		"all in one container":  {"aaaa", 64, 4, true},
		"more than the machine": {"abcd", 3, 4, true},
	} {
		var members []member
		for _, group := range c.groups {
			members = append(members, member{Place: place{Pool: "node", Processors: 2, Quota: quota{string(group), c.poolSize}}})
		}
		s := drawSurvey(members, settings.Settings{})
		at, err := s.apply(new(config), 3, len(members))
		require.NoError(t, err)
		assert.Equal(t, c.neighbours, at.neighbours, name)
		assert.Equal(t, c.crowded, s.Crowded, name)
	}
}
