package sqlitefile

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gpudiag/analysis"
)

// A length that lies allocates nothing, on either side of the limit.
func TestThresholdOfARecord(t *testing.T) {
	db := &DB{header: header{usableSize: 4096}}
	for size, want := range map[int64]analysis.Code{64 << 20: analysis.Malformed, 64<<20 + 1: analysis.TooLarge} {
		s := &tableScan{DB: db, pages: newPageReader(t.Context(), db)}
		_, err := s.joinOverflow(make([]byte, 4096), size, 2)
		var fault *FormatError
		require.ErrorAs(t, err, &fault)
		assert.Equal(t, want, fault.Code)
		assert.Less(t, cap(s.joined), 8192)
	}
}

func TestThresholdOfATablesDepth(t *testing.T) {
	const pageSize = 512
	for depth, wantError := range map[int]bool{20: false, 21: true} {
		// From page 2 on, each page has only a right child. The last is an empty leaf.
		data := make([]byte, (depth+1)*pageSize)
		for number := 2; number <= depth; number++ {
			page := data[(number-1)*pageSize:]
			page[0] = interiorPage
			binary.BigEndian.PutUint32(page[rightChildAt:], uint32(number+1))
		}
		data[depth*pageSize] = leafPage
		db := &DB{
			header:    header{pageSize: pageSize, usableSize: pageSize},
			file:      section(data),
			pageCount: int64(depth + 1),
		}
		err := db.scan(t.Context(), 2, layout{}, nil, nil)
		assert.Equal(t, wantError, err != nil, depth)
	}
}

// The limit is on all definitions together, since each is kept.
func TestThresholdOfTheListOfTables(t *testing.T) {
	openWithViews := func(count int) error {
		definition := strings.Repeat(" ", 1<<20)
		data := content(t, 65536, func(exec func(string, ...any)) {
			exec("PRAGMA writable_schema=ON")
			for i := range count {
				exec("INSERT INTO sqlite_master VALUES ('view', ?, '', 0, ?)", fmt.Sprint("v", i), definition)
			}
		})
		_, err := Open(t.Context(), section(data))
		return err
	}
	require.NoError(t, openWithViews(31))

	var fault *FormatError
	require.ErrorAs(t, openWithViews(32), &fault)
	assert.Equal(t, analysis.TooLarge, fault.Code)
	assert.Equal(t, "the list of tables takes more than 32 MiB", fault.Reason)
}

func TestThresholdOfColumns(t *testing.T) {
	assert.Len(t, parseLayout("("+strings.Repeat("c,", 33_000)+")").columns, 32_767)
}

func TestThresholdOfWordsInADefinition(t *testing.T) {
	for words, wantDefaults := range map[int]int{95: 1, 105: 0} {
		table := parseLayout("(" + strings.Repeat("c ", words) + "DEFAULT 7)")
		assert.Len(t, table.defaults, wantDefaults, words)
	}
}
