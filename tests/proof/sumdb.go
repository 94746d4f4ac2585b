// Checks, with Go's own sumdb packages, the checkpoints and proofs that it is given as JSON on standard input.
package main

import (
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

type question struct {
	Key, Note, Older, Event string
	Index                   int64
	Proof                   []tlog.Hash
}

func open(key, text string) (size int64, root tlog.Hash, err error) {
	verifier, err := note.NewVerifier(key)
	if err != nil {
		return
	}
	opened, err := note.Open([]byte(text), note.VerifierList(verifier))
	if err != nil {
		return
	}
	lines := strings.Split(opened.Text, "\n")
	if size, err = strconv.ParseInt(lines[1], 10, 64); err == nil {
		root, err = tlog.ParseHash(lines[2])
	}
	return
}

func check(q question) error {
	size, root, err := open(q.Key, q.Note)
	if err != nil {
		return err
	}
	if q.Older == "" {
		return tlog.CheckRecord(q.Proof, size, root, q.Index, tlog.RecordHash([]byte(q.Event)))
	}
	oldSize, oldRoot, err := open(q.Key, q.Older)
	if err != nil {
		return err
	}
	return tlog.CheckTree(q.Proof, size, root, oldSize, oldRoot)
}

func main() {
	var questions []question
	if err := json.NewDecoder(os.Stdin).Decode(&questions); err != nil {
		panic(err)
	}
	for _, q := range questions {
		fmt.Println(check(q) == nil)
	}
}
