package main

import (
	"os"
	"testing"
)

func TestTheReferenceIsCurrent(t *testing.T) {
	stored, err := os.ReadFile("../../../docs/reference.md")
	if err != nil {
		t.Fatal(err)
	}
	if string(stored) != page() {
		t.Fatal("docs/reference.md is stale: go run ./test/cmd/reference > docs/reference.md")
	}
}
