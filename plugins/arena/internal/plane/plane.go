// Package plane is the geometry that the arena and its bot share.
// It imports sdk/plugin, for Vec2.
package plane

import (
	"math"

	"github.com/thwonk-host/thwonk/sdk/plugin"
)

// Vec is a point or a direction.
type Vec = plugin.Vec2

// Circle is a fighter, a pillar or a pickup.
type Circle struct {
	Centre Vec
	Radius float32
}

// Along returns from + by*times.
func Along(from, by Vec, times float32) Vec {
	return Vec{X: from.X + by.X*times, Y: from.Y + by.Y*times}
}

// Between returns the way from one point to another.
func Between(from, to Vec) Vec { return Vec{X: to.X - from.X, Y: to.Y - from.Y} }

// Scale returns v*times.
func Scale(v Vec, times float32) Vec { return Vec{X: v.X * times, Y: v.Y * times} }

func dot(a, b Vec) float32 { return a.X*b.X + a.Y*b.Y }

// Length returns how long v is.
func Length(v Vec) float32 { return float32(math.Sqrt(float64(dot(v, v)))) }

// Distance returns how far apart two points are.
func Distance(a, b Vec) float32 { return Length(Between(a, b)) }

// Within reports whether two points are closer than distance.
func Within(a, b Vec, distance float32) bool {
	x, y := a.X-b.X, a.Y-b.Y
	return x*x+y*y < distance*distance
}

// Unit returns v with a length of 1. With no direction, it is the x axis.
func Unit(v Vec) Vec {
	length := Length(v)
	if length == 0 {
		return Vec{X: 1}
	}
	return Vec{X: v.X / length, Y: v.Y / length}
}

// Heading returns the unit vector at an angle.
func Heading(radians float32) Vec {
	sin, cos := math.Sincos(float64(radians))
	return Vec{X: float32(cos), Y: float32(sin)}
}

// Angle is the inverse of Heading.
func Angle(v Vec) float32 { return float32(math.Atan2(float64(v.Y), float64(v.X))) }

// Meets returns when a point that leaves from at a velocity first touches the
// circle, or limit if that is no sooner.
func (c Circle) Meets(from, velocity Vec, limit float32) float32 {
	to := Between(from, c.Centre)
	gap := dot(to, to) - c.Radius*c.Radius
	if gap <= 0 {
		return 0
	}
	closing, speed := dot(to, velocity), dot(velocity, velocity)
	square := closing*closing - speed*gap
	if closing <= 0 || square < 0 {
		return limit
	}
	return min(limit, (closing-float32(math.Sqrt(float64(square))))/speed)
}
