package trtdata

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
)

// Version is what is known of a TensorRT version: the whole number, or bounds on its major.
// The zero value knows nothing.
type Version struct {
	// Oldest and Newest bound the major version. 0 is no bound.
	Oldest, Newest int
	// Text is set if the version was stated.
	Text string
	// Minor is the stated one, or else the latest that the major version Newest can have.
	Minor *int
}

// These bound what can be a version.
const (
	maxVersionParts = 4
	maxPartDigits   = 4
	maxMajor        = 99
)

// ParseVersion reads "10", "10.3" or "10.3.0.26".
func ParseVersion(text string) (Version, bool) {
	var numbers []int
	for part := range strings.SplitSeq(text, ".") {
		number, err := strconv.Atoi(part)
		isValid := err == nil && number >= 0 && len(part) <= maxPartDigits
		if !isValid || len(numbers) == maxVersionParts {
			return Version{}, false
		}
		numbers = append(numbers, number)
	}
	version := Version{Oldest: numbers[0], Newest: numbers[0], Text: text}
	if len(numbers) > 1 {
		version.Minor = &numbers[1]
	}
	return version, numbers[0] > 0 && numbers[0] <= maxMajor
}

// VersionOfBanner reads the number on a log's first line: 8601 is 8.6.1, and 101601 is 10.16.1.
func VersionOfBanner(number int) Version {
	major := number / 10_000
	minor := number / 100 % 100
	if major == 0 { // before 10.0, the minor had one digit
		major = number / 1000
		minor = number / 100 % 10
	}
	version, _ := ParseVersion(fmt.Sprintf("%d.%d.%d", major, minor, number%100))
	return version
}

// And narrows v by what another file shows. A stated version wins, and so does v where the two disagree.
func (v Version) And(other Version) Version {
	switch {
	case v.Text != "":
		return v
	case other.Text != "":
		return other
	}
	both := Version{Oldest: max(v.Oldest, other.Oldest), Newest: v.Newest, Minor: v.Minor}
	if both.Newest == 0 || (other.Newest != 0 && other.Newest < both.Newest) {
		both.Newest = other.Newest
		both.Minor = other.Minor
	} else if both.Newest == other.Newest {
		both.Minor = cmp.Or(both.Minor, other.Minor)
	}
	if both.Newest != 0 && both.Newest < both.Oldest {
		return v
	}
	return both
}

// AtLeast reports whether the version is known to be that one or later.
func (v Version) AtLeast(major int) bool { return v.Oldest >= major }

// Before reports whether the version is known to be earlier than that one.
func (v Version) Before(major, minor int) bool {
	switch v.Newest {
	case 0: // no bound
		return false
	case major:
		return v.Minor != nil && *v.Minor < minor
	}
	return v.Newest < major
}

// String is empty if nothing is known.
func (v Version) String() string {
	switch {
	case v.Text != "":
		return v.Text
	case v.Newest == 0 && v.Oldest == 0:
		return ""
	case v.Newest == 0:
		return fmt.Sprintf("%d or later", v.Oldest)
	case v.Oldest == v.Newest:
		return fmt.Sprintf("%d.x", v.Oldest)
	}
	return fmt.Sprintf("%d or earlier", v.Newest)
}
