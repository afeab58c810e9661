package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"slices"
	"strconv"
)

// checker accepts each of an input's first lines exactly once, in any order.
type checker struct {
	input *input
	seen  []bool
	count int
}

func newChecker(in *input, lines int) *checker { return &checker{input: in, seen: make([]bool, lines)} }

// add checks one line, given without its newline, and returns its number.
func (c *checker) add(line []byte) (int, error) {
	number, err := strconv.Atoi(string(line[max(0, len(line)-numberWidth):]))
	if err != nil || number < 0 || number >= len(c.seen) || !bytes.Equal(line, c.input.line(number)) {
		return 0, fmt.Errorf("the output has a line that the input has not: %.400q", line)
	}
	if c.seen[number] {
		return 0, fmt.Errorf("the output repeats line %d", number)
	}
	c.seen[number] = true
	c.count++
	return number, nil
}

// addFile checks a file of lines that all end in a newline.
func (c *checker) addFile(file io.Reader) error {
	r := bufio.NewReaderSize(file, 1<<20)
	for {
		line, err := r.ReadSlice('\n')
		switch {
		case err == io.EOF && len(line) == 0:
			return nil
		case err == io.EOF:
			return fmt.Errorf("the output ends in an unfinished line: %.400q", line)
		case err != nil:
			return err
		}
		if _, err := c.add(line[:len(line)-1]); err != nil {
			return err
		}
	}
}

func (c *checker) complete() error {
	if first := slices.Index(c.seen, false); first >= 0 {
		return fmt.Errorf("the output lacks %d of %d lines, the first being line %d", len(c.seen)-c.count, len(c.seen), first)
	}
	return nil
}
