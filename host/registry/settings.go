package registry

// settingsName is the struct that holds a plugin's settings.
const settingsName = "Settings"

// Settings returns the shape of a plugin's settings, or nil if it has none.
func (s *Schema) Settings() *Shape {
	for _, shape := range s.Structs {
		if shape.Name == settingsName {
			return shape
		}
	}
	return nil
}
