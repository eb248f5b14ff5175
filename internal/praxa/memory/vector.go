package memory

import (
	"encoding/binary"
	"math"
	"slices"
	"strconv"

	"writ.example/writ/internal/action"
)

func checkEmbedding(check *action.Checker, field string, embedding []float64) {
	check.That(field, len(embedding) <= MaxDimensions, "may hold at most "+strconv.Itoa(MaxDimensions)+" numbers")
	check.That(field, len(embedding) == 0 || slices.ContainsFunc(embedding, func(x float64) bool { return x != 0 }), "is all zeros, which has no direction")
}

func peak(embedding []float64) float64 { return max(slices.Max(embedding), -slices.Min(embedding)) }

// unit scales an embedding to length one, so that a dot product is a cosine.
func unit(embedding []float64) []float32 {
	largest, squares := peak(embedding), 0.0
	// Dividing first keeps the squares of huge and of tiny numbers in range.
	for _, x := range embedding {
		squares += (x / largest) * (x / largest)
	}
	scaled := make([]float32, len(embedding))
	for n, x := range embedding {
		scaled[n] = float32(x / largest / math.Sqrt(squares))
	}
	return scaled
}

// scaleBytes is the length of the float32 that starts a stored vector, and gives it length one.
const scaleBytes = 4

// pack returns an embedding as it is stored, or nil for none. Each number takes one byte:
// a query spends its time reading them, and the rounding moves a cosine by about 0.001.
func pack(embedding []float64) []byte {
	if len(embedding) == 0 {
		return nil
	}
	packed, largest, squares := make([]byte, scaleBytes, scaleBytes+len(embedding)), peak(embedding), 0.0
	for _, x := range embedding {
		rounded := math.Round(x / largest * math.MaxInt8)
		packed, squares = append(packed, byte(int8(rounded))), squares+rounded*rounded
	}
	binary.LittleEndian.PutUint32(packed, math.Float32bits(float32(1/math.Sqrt(squares))))
	return packed
}

// cosine compares a unit vector with a stored one. ok is false if they have different dimensions.
func cosine(query []float32, packed []byte) (_ float64, ok bool) {
	if len(packed) != scaleBytes+len(query) {
		return 0, false
	}
	// Four sums that do not wait for each other are quicker than one.
	var a, b, c, d float32
	numbers := packed[scaleBytes:]
	for ; len(query) >= 4 && len(numbers) >= 4; query, numbers = query[4:], numbers[4:] {
		a += query[0] * byteValues[numbers[0]]
		b += query[1] * byteValues[numbers[1]]
		c += query[2] * byteValues[numbers[2]]
		d += query[3] * byteValues[numbers[3]]
	}
	for n, x := range query {
		a += x * byteValues[numbers[n]]
	}
	return float64((a + b + c + d) * math.Float32frombits(binary.LittleEndian.Uint32(packed))), true
}

var byteValues = func() (values [256]float32) {
	for n := range values {
		values[n] = float32(int8(n))
	}
	return values
}()
