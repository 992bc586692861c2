package workload_test

import (
	"bytes"
	"compress/gzip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/verbena-mpi/verbena/mpi/workload"
)

func TestFlowsAreReadHoweverTheyWereSaved(t *testing.T) {
	const plain = "0,1,1024,0\n2,0,2000000,0.0015\n"
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("src\tnote\tdst\tsize\tstart\r\n0\t\t1\t1K\t\r\n2\ta b\t0\t2MB\t1.5 ms\r\n")
	require.NoError(t, err)
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, err = zipper.Write([]byte(plain))
	require.NoError(t, err)
	require.NoError(t, zipper.Close())

	for name, text := range map[string]string{
		"plain":    plain,
		"gzipped":  zipped.String(),
		"UTF-16":   wide,
		"typed":    "# my flows\n\n  0  1\t1K\n2 0 2e6 1500us # late",
		"Excel":    "\ufeffStart (µs),Source,Destination,Size (bytes),Note\r\n0,0,1,\"1,024\",\"a, b\"\r\n1500,2,0,\"2,000,000\",#2\r\n,,,,\r\n",
		"European": "sep=;\nfrom;to;bytes;start_ms\n0;1;1024;0\n2;0;2000000;1,5\n",
		"old Mac":  "0,1,1024\r2,0,2000000,.0015\r",
		"pandas":   ",src,dst,size_kb,start_time\n0,0.0,1.0,1.024,0.0\n1,2.0,0.0,2000.0,1.5e-03\n",
		"R":        "\"\",\"src\",\"dst\",\"bytes\",\"start_ns\"\n\"1\",0,1,1024,0\n\"2\",2,0,2e+06,1500000\n",
		"numbered": "flow #,src,dst,bytes,start\n1,0,1,1024,0\n#9,1,0,5,0\n2,2,0,2000000,0.0015\n",
		"NumPy":    "# start_us src dst size\n0.0e+00 0.0e+00 1.0e+00 1.024e+03\n1.5e+03 2.0e+00 0.0e+00 2.0e+06\n",
		"Windows":  "src,dst,bytes,Start (\xb5s)\r\n0,1,1024,0\r\n2,0,2000000,1500\r\n",
		"spaced":   "src dst size (KB) start [msec]\n0 1 1.024 0\n2 0 2000 1.5\n",
		"caption":  "# src dst bytes arrival (usec)\n#\n# starting with two flows\n0,1,1024,0\n2,0,2000000,1500\n",
		"ns-3":     "2 \n0 1 3 100 1024 0\n2 0 3 100 2000000 0.001500000\n",
	} {
		flows, err := workload.ReadFlows(strings.NewReader(text))
		assert.NoError(t, err, name)
		assert.Equal(t, []workload.Flow{{Dst: 1, Bytes: 1024}, {Src: 2, Bytes: 2e6, Start: 1500 * time.Microsecond}}, flows, name)
	}
}

func TestAMistakeInAListIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		"":                               "no flows",
		"src,dst,bytes\n":                "no flows",
		"PK\x03\x04\x00":                 "save a spreadsheet as CSV",
		"a,b,c\n0,1,2":                   "line 1: a header must name src, dst and bytes",
		"src,dst,size,bytes":             "mean the same",
		"src,dst,size,start_min":         "unit",
		"src,dst,size,time (min)":        "unit",
		"src,dst,size,timestamp":         "unit",
		"#src dst size start_h\n0 1 5 2": "unit",
		"src,dst,size_kb\n0,1,1.0005":    "whole number of bytes",
		"0,1,5\n\n1,1,5":                 "line 3: rank 1 sends to itself",
		"0,1,5\nh1,0,5":                  `line 2: "h1" is not the number of a rank`,
		"0,1,5\n1,0":                     "line 2",
		"0,1,-5":                         "whole number of bytes",
		"0,1,5,-1":                       "negative",
		"0,1,5,soon":                     "is not a start",
		"0,1,5,1e99":                     "is not a start",
		"0 1 3 100 5 0":                  "6 cells",
		"src,dst,bytes\n0,1,1,000":       "4 cells",
		"0;1;1.000":                      "thousands",
		"3\n0 1 3 100 5 0\n":             "promises 3 flows, and it has 1",
		strings.Repeat("7", 1<<17):       "line 1 is longer than 65536 bytes",
	} {
		_, err := workload.ReadFlows(strings.NewReader(text))
		assert.ErrorContains(t, err, want, "%.30q", text)
	}
}
