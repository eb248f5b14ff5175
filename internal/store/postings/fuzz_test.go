package postings

import (
	"errors"
	"testing"
)

func FuzzARowIsFoundByAnyPartOfItsText(f *testing.F) {
	f.Add("a refund for order 42", uint16(4095), uint8(2), []byte{})
	f.Add("größe", uint16(0), uint8(0), []byte{1, 'k', 2, 1, 200})
	f.Add("aaaa", uint16(7), uint8(1), []byte{1, 'k', 1, 5})
	f.Fuzz(func(t *testing.T, text string, number uint16, from uint8, stored []byte) {
		var change Change
		row := int64(number % SegmentSize)
		change.Put(row, text, nil)
		for _, key := range TextKeys([]string{text[min(int(from), len(text)):min(int(from)+20, len(text))]}) {
			bucket, err := change.Apply(BucketOf(key), stored)
			if errors.Is(err, ErrDamaged) {
				return
			}
			found := NewSet(0)
			if err = errors.Join(err, Read(bucket, key, found)); err != nil || !found.Has(row) {
				t.Fatalf("row %d is not found by %q: %v", row, key, err)
			}
		}
	})
}
