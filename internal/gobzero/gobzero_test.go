package gobzero_test

import (
	"bytes"
	"encoding/gob"
	"math/big"
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/verbena-mpi/verbena/internal/gobzero"
)

type (
	leaf struct{ N *int }
	node struct {
		Flag  *bool
		Text  *string
		Real  **float64
		Bytes *[]byte
		Set   *map[int]bool
		Boxed *any
		When  *time.Time
		Next  *node
		List  []leaf
		Pair  [2]*leaf
		Names map[string]leaf
		Ranks map[int8]*leaf
		Any   any
	}
)

func travel[To, From any](t *testing.T, from From) (to To) {
	t.Helper()
	var stream bytes.Buffer
	require.NoError(t, gob.NewEncoder(&stream).Encode(&from))
	note, err := gobzero.Note(reflect.ValueOf(from))
	require.NoError(t, err)
	require.NoError(t, gob.NewDecoder(&stream).Decode(&to))
	require.NoError(t, gobzero.Restore(reflect.ValueOf(&to).Elem(), note))
	return to
}

func TestPointersToZeroArriveAndNilStaysNil(t *testing.T) {
	gob.Register(leaf{})
	zero, pair := leaf{new(0)}, [2]*leaf{{}, {new(0)}}
	for _, want := range []node{
		{Pair: [2]*leaf{{}, {}}},
		{Pair: pair, Flag: new(false), Text: new(""), Real: new(new(0.0)), Bytes: new([]byte), Set: new(map[int]bool), Boxed: new(any)},
		{Pair: pair, When: new(time.Time), Next: &node{Pair: pair, Flag: new(false)}},
		{Pair: pair, List: []leaf{{}, zero, {new(1)}}, Any: zero, Boxed: new(any(zero))},
		{Pair: pair, Names: map[string]leaf{"": zero, "\xff": zero, "\xfe": {}}, Ranks: map[int8]*leaf{-1: &zero, 1: {}}},
	} {
		assert.Equal(t, want, travel[node](t, want))
	}
}

func TestTypesMayDifferAsGobAllows(t *testing.T) {
	type from struct{ A, B, C, D *int }
	type to struct {
		D, C *int64
		B    int
	}
	assert.Equal(t, &to{C: new(int64)}, travel[*to](t, from{A: new(0), B: new(0), C: new(0)}))
}

func TestWhatCannotBeRestoredIsRefusedByName(t *testing.T) {
	for text, v := range map[string]any{
		"[]gobzero_test.node[1].Next.Real points to a nil pointer": []node{{}, {Next: &node{Real: new(*float64)}}},
		"[1.5][0].N points to a zero value":                        map[float64][]leaf{1.5: {{new(0)}}},
		"has a key with a pointer to a zero value":                 map[leaf]int{{new(0)}: 1},
	} {
		_, err := gobzero.Note(reflect.ValueOf(v))
		assert.ErrorContains(t, err, text)
	}
}

type (
	stamp  struct{ time.Time }
	sample struct {
		time.Time
		Count int
	}
	wrapped struct{ sample }
	amount  struct{ *big.Int }
	careful struct {
		time.Time
		Count byte
	}
)

func (c careful) GobEncode() ([]byte, error) { return c.AppendBinary([]byte{c.Count}) }

func (c *careful) GobDecode(b []byte) error {
	c.Count = b[0]
	return c.UnmarshalBinary(b[1:])
}

func TestFieldBesideAnEmbeddedMarshalerArrivesOrIsRefused(t *testing.T) {
	when := time.Unix(1e9, 0).UTC()
	assert.Equal(t, stamp{when}, travel[stamp](t, stamp{when}))
	assert.Equal(t, sample{Time: when}, travel[sample](t, sample{Time: when}))
	assert.Equal(t, []careful{{when, 3}}, travel[[]careful](t, []careful{{when, 3}}))
	var spent struct{ big.Int }
	spent.Sub(big.NewInt(5), big.NewInt(5))
	arrived := travel[struct{ big.Int }](t, spent)
	assert.Zero(t, arrived.Sign())
	for text, v := range map[string]any{
		"gobzero_test.sample.Count would be lost": sample{when, 3},
		"[a][1].Count would be lost":              map[string][]*sample{"a": {{}, {Count: 3}}},
		"'s key.Count would be lost":              map[sample]bool{{when, 3}: true},
		".Any.sample.Count would be lost":         node{Any: wrapped{sample{when, 3}}},
		"gobzero_test.amount cannot be decoded":   amount{big.NewInt(3)},
	} {
		_, err := gobzero.Note(reflect.ValueOf(v))
		assert.ErrorContains(t, err, text)
		assert.ErrorContains(t, err, "give the embedded field a name")
	}
}

func TestFieldOfAnUnexportedEmbeddedTypeIsRefusedUnlessEmpty(t *testing.T) {
	type base struct{ ID, cache int }
	type outer struct {
		*base
		leaf
		error
		M int
	}
	assert.Equal(t, outer{M: 1}, travel[outer](t, outer{base: &base{cache: 1}, M: 1}))
	for text, v := range map[string]outer{"outer.base.ID would be lost": {base: &base{ID: 7}}, "outer.leaf.N would be lost": {leaf: leaf{new(0)}}} {
		_, err := gobzero.Note(reflect.ValueOf(v))
		assert.ErrorContains(t, err, text)
	}
}

func TestNoteThatDoesNotFitIsAnError(t *testing.T) {
	for _, note := range []string{`{`, `{"List":{"0":{}}}`, `{"Pair":{"-1":{}}}`, `{"Ranks":{"1":{}}}`, `{"Any":{"N":{}}}`, `{"hidden":{}}`} {
		var v struct {
			node
			Last, hidden *int
		}
		assert.ErrorContains(t, gobzero.Restore(reflect.ValueOf(&v).Elem(), []byte(note)), "does not fit", note)
		assert.Nil(t, v.hidden)
	}
}

func TestTypeWithoutSuchPointersIsNotSearched(t *testing.T) {
	type tree struct {
		Kids map[string]*tree
		When *time.Time
	}
	v := reflect.ValueOf(tree{Kids: map[string]*tree{"a": {}}})
	assert.Zero(t, testing.AllocsPerRun(10, func() { _, _ = gobzero.Note(v) }))
}

func FuzzRestore(f *testing.F) {
	for _, note := range []string{`{"Flag":{}}`, `{"List":{"0":{"N":{}}}}`, `{"Names":{"\"a\"":{"N":{}}}}`, `{"Any":{"N":{}},"Next":{"Real":{}}}`} {
		f.Add([]byte(note))
	}
	f.Fuzz(func(t *testing.T, note []byte) {
		v := node{Text: new("kept"), List: []leaf{{}, {new(1)}}, Names: map[string]leaf{"a": {}}, Ranks: map[int8]*leaf{1: {}}, Any: leaf{}}
		_ = gobzero.Restore(reflect.ValueOf(&v).Elem(), note)
		assert.Equal(t, "kept", *v.Text)
		assert.Equal(t, 1, *v.List[1].N)
		assert.Len(t, v.Names, 1)
	})
}
