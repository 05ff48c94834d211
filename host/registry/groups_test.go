package registry

import (
	"slices"
	"strings"
	"testing"
)

const moving = `<enum name="Mood"><value name="calm"/></enum><struct name="Secret"><field name="x" type="int"/></struct>
	<class name="C" position="at" key="id">
		<field name="home" type="vec2"/><field name="id" type="int" index="true"/><field name="secret" type="Secret"/>
		<group name="motion" to="near" radius="12.5" priority="4">
			<field name="at" type="vec3" velocity="speed"/><field name="speed" type="vec3"/><field name="gone" type="int" retired="true"/>
			<field name="yaw" type="float32" min="0" max="360" wrap="true" was="heading"/>
		</group>
		<group name="far" to="near"><field name="mood" type="Mood"/><field name="parts" type="ownsmany" related="Part" inverse="whole"/></group>
	</class>
	<class name="Part"><field name="whole" type="ref"/><field name="at" type="vec2"/></class>
	<class name="Unseen"/>`

func TestClassSettings(t *testing.T) {
	first := parse(t, moving)
	for _, s := range []*Schema{first, reparse(t, first)} {
		c := s.Classes[0]
		f, motion, far := c.Body.Fields, c.Groups[0], c.Groups[1]
		for what, ok := range map[string]bool{
			"position": c.Position == 3 && s.Classes[1].Position == 1 && s.Classes[2].Position == -1,
			"index":    f[1].Indexed && !f[0].Indexed,
			"radius":   motion.Radius == 12.5 && far.Radius == defaultRadius,
			"priority": motion.Priority == 4 && far.Priority == 1,
			"velocity": f[3].Velocity == 4 && f[4].Velocity == -1,
			"wrap":     f[6].Shape.Wraps && !f[3].Shape.Wraps,
		} {
			if !ok {
				t.Errorf("%s: wrong %s", s.File, what)
			}
		}
	}
	plain := strings.NewReplacer(` position="at"`, "", ` index="true"`, "", ` radius="12.5" priority="4"`, "", ` velocity="speed"`, "", ` wrap="true"`, "").Replace(moving)
	if parse(t, plain).digest != first.digest {
		t.Error("the settings are not free to change")
	}
}

func TestBadClassSettings(t *testing.T) {
	for _, test := range [][3]string{
		{`position="at"`, `position="id"`, "must be a vec2 or a vec3"},
		{`position="at"`, `position="ta"`, "is not a field of s.C"},
		{`<class name="Unseen"/>`, `<class name="U"><group name="g" to="near"><field name="n" type="int"/></group></class>`, "s.U has no position"},
		{`type="vec2"/>`, `type="vec2" index="true"/>`, "index does not apply to the type vec2"},
		{`name="x" type="int"`, `name="x" type="int" index="true"`, "index does not apply to a field outside a class"},
		{`radius="12.5"`, `radius="0"`, "radius must be above zero"},
		{`to="near" radius`, `to="room" radius`, "radius does not apply"},
		{`priority="4"`, `priority="101"`, "from 1 to 100"},
		{`velocity="speed"`, `velocity="yaw"`, "must be another vec3 of the same group"},
		{`velocity="speed"`, `velocity="at"`, "must be another vec3"},
		{` max="360"`, ``, "needs a range"},
		{`name="far" to="near"`, `name="motion" radius="3"`, "has other settings"},
	} {
		_, err := ParseNamed("s.xml", "s", []byte("<schema>"+strings.Replace(moving, test[0], test[1], 1)+"</schema>"))
		wantError(t, err, test[2])
	}
}

func TestPublic(t *testing.T) {
	public := func(old, next string) *Schema {
		s, err := parse(t, strings.Replace(moving, old, next, 1)).Public()
		if err != nil {
			t.Fatal(err)
		}
		return s
	}
	s := reparse(t, public("", ""))
	for _, hidden := range []string{"home", `"id"`, "ecret", "gone", "whole", "Unseen", "near", "12.5"} {
		if strings.Contains(s.Text(), hidden) {
			t.Errorf("clients learn %s from %s", hidden, s.Text())
		}
	}
	c := s.Type("s.C")
	if f := c.Body.Fields; !slices.Equal(c.Body.memberNames(), []string{"at", "speed", "yaw", "mood", "parts"}) ||
		f[0].Velocity != 1 || f[2].FirstName() != "heading" || c.Layout == 0 || s.Type("s.Part").Layout != 0 {
		t.Errorf("clients learn %s", s.Text())
	}
	for _, test := range []struct {
		old, next string
		same      bool
	}{
		{`name="home"`, `name="house"`, true},
		{`name="far" to="near"`, `name="far" to="owner"`, true},
		{`<value name="calm"/>`, `<value name="calm"/><value name="cross"/>`, false},
		{`wrap="true"`, `precision="1"`, false},
	} {
		if same := public(test.old, test.next).Type("s.C").Layout == c.Layout; same != test.same {
			t.Errorf("with %s the layout is the same: %v", test.next, same)
		}
	}
}
