package input

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"gpudiag/analysis"
)

var errNoRoom = errors.New("no room")

func setTemporaryFolder(t *testing.T, folder string) {
	for _, variable := range []string{"TMPDIR", "TMP"} {
		t.Setenv(variable, folder)
	}
}

func newSpoolIn(t *testing.T, folder string) *Spool {
	setTemporaryFolder(t, folder)
	return NewSpool(func(error) error { return errNoRoom })
}

func addTo(spool *Spool, content []byte) (Blob, error) {
	return spool.Add(func(out *bufio.Writer) error {
		_, err := out.Write(content)
		return err
	})
}

func TestASpoolGoesOnInAFileAndLeavesNone(t *testing.T) {
	folder := t.TempDir()
	spool := newSpoolIn(t, folder)
	content := bytes.Repeat([]byte("0123456"), spoolMemoryBytes/10)
	var blobs []Blob
	for range 3 {
		blob, err := addTo(spool, content)
		require.NoError(t, err)
		blobs = append(blobs, blob)
	}
	for _, blob := range blobs {
		read, err := blob.Head(blob.Size)
		require.NoError(t, err)
		assert.True(t, bytes.Equal(content, read))
	}
	spool.Close()
	left, err := os.ReadDir(folder)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestOnlyALargeSpoolNeedsATemporaryFolder(t *testing.T) {
	spool := newSpoolIn(t, filepath.Join(t.TempDir(), "missing"))
	defer spool.Close()
	_, err := addTo(spool, make([]byte, spoolMemoryBytes))
	require.NoError(t, err)
	_, err = addTo(spool, []byte{0})
	assert.ErrorIs(t, err, errNoRoom)
}

func TestACompressedFileIsSpooledUpToItsStatedSize(t *testing.T) {
	file := open(t, gzipped(t, "0123456789"))
	for _, statedSize := range []int64{0, 10} {
		content, release, err := file.Spool(t.Context(), statedSize)
		require.NoError(t, err)
		read, err := io.ReadAll(content)
		release()
		require.NoError(t, err)
		assert.Equal(t, "0123456789", string(read))
	}
	_, _, err := file.Spool(t.Context(), 9)
	assert.Equal(t, analysis.TooLarge, analysis.Coded(err).Code)
}

func TestACompressedFileWithoutATemporaryFolderHasACode(t *testing.T) {
	file := open(t, gzipped(t, strings.Repeat("x", spoolMemoryBytes+1)))
	setTemporaryFolder(t, filepath.Join(t.TempDir(), "missing"))
	_, _, err := file.Spool(t.Context(), 0)
	assert.Equal(t, analysis.PermissionDenied, analysis.Coded(err).Code)
}
