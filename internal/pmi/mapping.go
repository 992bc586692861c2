package pmi

import (
	"fmt"
	"math"
	"strings"
)

// mappingKey holds the node of every rank, as "(vector,(first,nodes,ranks),...)". Each block gives that many ranks to
// each of a run of nodes, and the blocks repeat until the ranks run out.
const mappingKey = "PMI_process_mapping"

const blockFormat = ",(%d,%d,%d)"

type block struct{ first, nodes, ranks int }

// FormatMapping describes a job in which rank i runs on nodes[i]. The text is short if nodes are numbered as they appear.
func FormatMapping[N int | int32](nodes []N) string {
	var blocks []block
	for len(nodes) > 0 {
		node, ranks := int(nodes[0]), 1
		for ranks < len(nodes) && nodes[ranks] == nodes[0] {
			ranks++
		}
		nodes = nodes[ranks:]
		if i := len(blocks) - 1; i >= 0 && blocks[i].ranks == ranks && blocks[i].first+blocks[i].nodes == node {
			blocks[i].nodes++
		} else {
			blocks = append(blocks, block{node, 1, ranks})
		}
	}
	text := []byte("(vector")
	for _, b := range blocks {
		text = fmt.Appendf(text, blockFormat, b.first, b.nodes, b.ranks)
	}
	return string(text) + ")"
}

// ParseMapping returns the node of each of size ranks.
func ParseMapping(text string, size int) ([]int32, error) {
	malformed := fmt.Errorf("%s is malformed: %q", mappingKey, text)
	rest, ok := strings.CutPrefix(text, "(vector")
	if !ok {
		return nil, malformed
	}
	var nodes []int32
	for r := strings.NewReader(strings.TrimSuffix(rest, ")")); r.Len() > 0; {
		var b block
		_, err := fmt.Fscanf(r, blockFormat, &b.first, &b.nodes, &b.ranks)
		if err != nil || b.first < 0 || b.nodes < 1 || b.ranks < 1 || b.first > math.MaxInt32-b.nodes+1 {
			return nil, malformed
		}
		for i := 0; i/b.ranks < b.nodes && len(nodes) < size; i++ {
			nodes = append(nodes, int32(b.first+i/b.ranks))
		}
	}
	if len(nodes) == 0 {
		return nil, malformed
	}
	for i := 0; len(nodes) < size; i++ {
		nodes = append(nodes, nodes[i])
	}
	return nodes, nil
}
