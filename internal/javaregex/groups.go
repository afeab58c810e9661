package javaregex

import "fmt"

// Groups returns the number of capturing groups.
func (re *Regexp) Groups() int {
	if re.linear != nil {
		return re.linear.NumSubexp()
	}
	return len(re.backtracking.GetGroupNumbers()) - 1
}

// Submatch returns the start and end in text of the match and then of each
// group, with -1 for a group that took no part. It returns nil if there is no
// match, and fails as Match does.
func (re *Regexp) Submatch(text []byte) ([]int, error) {
	if re.linear != nil {
		return re.linear.FindSubmatchIndex(text), nil
	}
	m, err := re.backtracking.FindStringMatch(string(text))
	if err != nil {
		return nil, fmt.Errorf("regular expression `%s` backtracks too much; remove its nested repeats", re.pattern)
	} else if m == nil {
		return nil, nil
	}
	var bounds []int
	for _, group := range m.Groups() {
		if len(group.Captures) == 0 {
			bounds = append(bounds, -1, -1)
		} else {
			start, length := group.ByteRange()
			bounds = append(bounds, start, start+length)
		}
	}
	return bounds, nil
}
