package conf

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

// speller finds the name that was probably meant. It gives up after a fixed
// number of comparisons, so that many mistakes among many names take linear time.
type speller struct{ comparisons int }

func newSpeller() *speller { return &speller{comparisons: 50_000} }

// closest returns the best match for word, or "". Earlier candidates win ties.
// A candidate that ends in a dot stands for every key under it.
func (sp *speller) closest(word string, candidates []string) string {
	best, bestScore := "", unrelated
	for _, candidate := range candidates {
		if sp.comparisons == 0 {
			break
		}
		sp.comparisons--
		head, rest := word, ""
		if strings.HasSuffix(candidate, ".") {
			parts := strings.SplitAfterN(word, ".", strings.Count(candidate, ".")+1)
			rest = parts[len(parts)-1]
			head = strings.TrimSuffix(word, rest)
		}
		if score := difference(head, candidate); score < bestScore && candidate+rest != word {
			best, bestScore = candidate+rest, score
		}
	}
	return best
}

// hint is closest as the end of a sentence.
func (sp *speller) hint(word string, candidates []string) string {
	return didYouMean(sp.closest(word, candidates))
}

func didYouMean(name string) string {
	if name == "" {
		return ""
	}
	return "; did you mean " + plain(name) + "?"
}

const unrelated = 100

var withoutJoiners = strings.NewReplacer("-", "", "_", "", ".", "")

// difference ranks how likely it is that a is a slip for b: the lower the likelier.
func difference(a, b string) int {
	if a == "" || max(len(a), len(b)) > 120 {
		return unrelated
	}
	a, b = strings.ToLower(a), strings.ToLower(b)
	if withoutJoiners.Replace(a) == withoutJoiners.Replace(b) {
		return 0
	}
	if strings.HasSuffix(a, "."+b) || strings.HasSuffix(b, "."+a) {
		return 1
	}
	// A shared prefix such as "hdfs." must not make short words look alike.
	lastA, lastB := lastPart(a), lastPart(b)
	if edits := typos(a, b, len(lastB)); edits < unrelated {
		return 2 * edits
	}
	if lastA == "" || lastB == "" || lastB == "type" {
		return unrelated
	}
	if withoutJoiners.Replace(lastA) == withoutJoiners.Replace(lastB) {
		return 3
	}
	if len(lastB) < 6 {
		return unrelated
	}
	return min(unrelated, 6+typos(lastA, lastB, len(lastB)-3))
}

// typos counts the edits from a to b, if they are few for a word of that length.
func typos(a, b string, length int) int {
	if swapped(a, b) {
		return 1
	}
	allowed := min(3, max(1, (length+1)/3))
	if max(len(a)-len(b), len(b)-len(a)) > allowed {
		return unrelated
	}
	if edits := levenshtein.ComputeDistance(a, b); edits <= allowed {
		return edits
	}
	return unrelated
}

// swapped reports whether a is b with two neighbouring letters exchanged.
func swapped(a, b string) bool {
	if len(a) != len(b) {
		return false
	}
	for i := range len(a) - 1 {
		if a[i] != b[i] {
			return a[i] == b[i+1] && a[i+1] == b[i] && a[i+2:] == b[i+2:]
		}
	}
	return false
}

func lastPart(name string) string {
	head := strings.TrimSuffix(name, ".")
	return head[strings.LastIndexByte(head, '.')+1:]
}
