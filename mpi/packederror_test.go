package mpi

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestPackedErrorKeepsItsKindsAndGainsNone(t *testing.T) {
	for _, kind := range packedKinds {
		for _, err := range []error{kind, &PeerError{Rank: 1, Err: kind}, fmt.Errorf("%w: %w", kind, &PeerError{Err: context.Canceled})} {
			packed := packError(err)
			for _, other := range packedKinds {
				require.Equal(t, errors.Is(err, other), errors.Is(packed.unpack(), other), "%v as %v", err, other)
			}
		}
	}
	require.ErrorIs(t, new(packError(ErrLimit)).unpack(), ErrLimit)
}
