package embedding

import (
	"errors"
	"fmt"
	"math"
)

// maxDimensions is twice what the largest models in common use have. It keeps a dot product within an int32.
const maxDimensions = 8192

// vector is a direction, in a byte for each dimension. The zero value is none.
type vector struct {
	values []int8
	scale  float32 // what gives the values a length of 1
}

func quantize(floats []float64) (vector, error) {
	if len(floats) == 0 || len(floats) > maxDimensions {
		return vector{}, fmt.Errorf("a vector has %d dimensions, and must have 1 to %d", len(floats), maxDimensions)
	}
	largest := 0.0
	for _, x := range floats {
		largest = max(largest, math.Abs(x))
	}
	if largest == 0 { // also where a server wrote NaN as null
		return vector{}, errors.New("a vector is all zeros")
	}
	values := make([]int8, len(floats))
	for i, x := range floats {
		values[i] = int8(math.Round(x / largest * math.MaxInt8))
	}
	return vectorOf(values), nil
}

func vectorOf(values []int8) vector {
	return vector{values, float32(1 / math.Sqrt(float64(dot(values, values))))}
}

func decode(data []byte) vector {
	values := make([]int8, len(data))
	for i, b := range data {
		values[i] = int8(b)
	}
	return vectorOf(values)
}

func (v vector) encode() []byte {
	data := make([]byte, len(v.values))
	for i, x := range v.values {
		data[i] = byte(x)
	}
	return data
}

// cosine is 0 for vectors of different sizes.
func (v vector) cosine(other vector) float32 {
	if len(v.values) != len(other.values) {
		return 0
	}
	return float32(dot(v.values, other.values)) * v.scale * other.scale
}

// same allows for a server whose arithmetic varies with the batch or the hardware.
func (v vector) same(other vector) bool { return v.cosine(other) > 0.99 }

// dot takes eight values at a time, which the compiler does not, and is nearly twice as fast for it.
func dot(a, b []int8) (sum int32) {
	for ; len(a) >= 8 && len(b) >= 8; a, b = a[8:], b[8:] {
		sum += int32(a[0])*int32(b[0]) + int32(a[1])*int32(b[1]) + int32(a[2])*int32(b[2]) + int32(a[3])*int32(b[3]) +
			int32(a[4])*int32(b[4]) + int32(a[5])*int32(b[5]) + int32(a[6])*int32(b[6]) + int32(a[7])*int32(b[7])
	}
	for i, x := range a {
		sum += int32(x) * int32(b[i])
	}
	return sum
}
