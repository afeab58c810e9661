package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"time"
)

// numberWidth is the count of digits that end every line and give its number.
const numberWidth = 9

var (
	methods  = []string{"GET", "GET", "GET", "GET", "GET", "POST", "POST", "PUT"}
	statuses = []int{200, 200, 200, 200, 200, 200, 204, 301, 304, 304, 404, 500}
	paths    = []string{
		"/api/v1/orders/%d", "/api/v2/users/%d/cart", "/static/js/app.%x.js", "/img/products/%d.jpg",
		"/search?q=item%d&page=2", "/blog/%d/comments", "/login?next=%%2Fhome&s=%x",
	}
	referrers = []string{"-", "-", "https://example.com/", "https://shop.example.org/cart", "https://example.net/news"}
	agents    = []string{
		"Mozilla/5.0 (Windows NT 10.0; Win64; x64) Chrome/126.0.0.0",
		"Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Firefox/128.0",
		"Mozilla/5.0 (iPhone; CPU iPhone OS 17_5) Safari/604.1",
		"Mozilla/5.0 (Linux; Android 14; Pixel 8) Chrome/125.0",
		"okhttp/4.12.0",
		"curl/8.5.0",
	}
)

// input is a seeded access log of numbered lines, generated as far as it is asked for.
type input struct {
	dir    string
	random *rand.Rand
	text   []byte
	starts []int // of each line in text, then the end of the last
}

func newInput(dir string) *input {
	return &input{dir: dir, random: rand.New(rand.NewPCG(1, 2)), starts: []int{0}}
}

// span returns lines from up to but excluding to, with their newlines.
func (in *input) span(from, to int) []byte {
	for len(in.starts) <= to {
		in.addLine()
	}
	return in.text[in.starts[from]:in.starts[to]]
}

// line returns one line without its newline.
func (in *input) line(number int) []byte {
	line := in.span(number, number+1)
	return line[:len(line)-1]
}

func (in *input) addLine() {
	r, number := in.random, len(in.starts)-1
	when := time.Date(2025, time.March, 5, 0, 0, number/40, 0, time.UTC)
	in.text = fmt.Appendf(in.text, "%d.%d.%d.%d - - [%s] \"%s %s HTTP/1.1\" %d %d \"%s\" \"%s\" id=%0*d\n",
		1+r.IntN(223), r.IntN(256), r.IntN(256), 1+r.IntN(254), when.Format("02/Jan/2006:15:04:05 -0700"),
		pick(r, methods), fmt.Sprintf(pick(r, paths), r.IntN(10_000_000)), pick(r, statuses), r.IntN(90_000),
		pick(r, referrers), pick(r, agents), numberWidth, number)
	in.starts = append(in.starts, len(in.text))
}

func pick[T any](r *rand.Rand, from []T) T { return from[r.IntN(len(from))] }

// file returns the path of a file with the first lines, alone in its folder. Runs share it.
func (in *input) file(lines int) (string, error) {
	path := filepath.Join(in.dir, strconv.Itoa(lines), "access.log")
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	return path, in.write(path, lines)
}

func (in *input) write(path string, lines int) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, in.span(0, lines), 0o644)
}
