"""Renders a posed, dressed body with lighting and shadows. Needs neither a display nor a GPU."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from posehub.geometry import unit
from posehub.skeleton import Joint
from posehub.training.rendering.clothes import LAYERS, ClothingGenerator, Outfit

SHADOW_MAP_SIZE, TEXTURE_SIZE = 192, 64  # pixels
_VERTEX_SHADER = """#version 330
uniform mat4 camera, light;
in vec3 position, normal, rest; in vec4 clothes; in float hair;
out vec3 view_normal, rest_position, shadow_position; out vec4 in_clothes; out float in_hair;
void main() {
    view_normal = normal; rest_position = rest; in_clothes = clothes; in_hair = hair;
    shadow_position = (light * vec4(position + 0.015 * normal, 1)).xyz / 2 + 0.5;
    gl_Position = camera * vec4(position, 1);
}"""
_FRAGMENT_SHADER = f"""#version 330
uniform sampler2D pattern; uniform sampler2DShadow shadows;
uniform vec3 colors[{len(LAYERS)}], light_direction, eye, nose;
uniform vec2 fabrics[{len(LAYERS)}]; uniform float ambient;
in vec3 view_normal, rest_position, shadow_position; in vec4 in_clothes; in float in_hair; out vec4 pixel;
void main() {{
    vec3 color = colors[0]; vec2 fabric = fabrics[0];
    vec3 mirrored = vec3(abs(rest_position.x), rest_position.yz);
    if (length((mirrored - eye) * vec3(0.7, 1.3, 0.5)) < 0.012) color *= 0.35;
    if (length((mirrored - nose - vec3(0, 0.035, 0.015)) * vec3(0.3, 1, 0.3)) < 0.008) color *= vec3(0.75, 0.5, 0.5);
    for (int i = 0; i < 4; i++) if (in_clothes[i] > 0) {{ color = colors[i + 1]; fabric = fabrics[i + 1]; }}
    if (in_hair > 0) {{ color = colors[5]; fabric = fabrics[5]; }}
    vec3 printed = texture(pattern, vec2(rest_position.x + rest_position.z, rest_position.y) * 2).rgb;
    color = mix(color, printed, fabric.x) * (1 + 0.5 * fabric.y * (printed.g - 0.5));
    vec3 folds = sin(rest_position.yzx * vec3(90, 55, 70) + 3 * sin(rest_position * 23 + rest_position.yzx * 17));
    vec3 n = normalize(normalize(view_normal) + 0.25 * fabric.y * folds);
    float direct = max(dot(n, light_direction), 0) * texture(shadows, shadow_position);
    float sky = ambient * (0.7 + 0.3 * abs(n.z) - 0.2 * n.y);
    float sheen = 0.08 * direct * pow(max(dot(n, normalize(light_direction - vec3(0, 0, 1))), 0), 12);
    pixel = vec4(color * (sky + (1.2 - ambient) * direct) + sheen, 1);
}}"""
_DEPTH_VERTEX_SHADER = (
    "#version 330\nuniform mat4 light; in vec3 position; void main() { gl_Position = light * vec4(position, 1); }"
)
_DEPTH_FRAGMENT_SHADER = "#version 330\nvoid main() {}"


@dataclass(frozen=True)
class Appearance:
    """Everything but the pose: the `outfit`, its `texture`, the unit `light_direction` [3] and the `ambient` level."""

    outfit: Outfit
    texture: Image.Image
    light_direction: np.ndarray
    ambient: float


def _build_light_matrix(light_direction: np.ndarray, center: np.ndarray) -> np.ndarray:
    """Build the [4, 4] orthographic projection along `light_direction` that covers 2.6 m around `center`."""
    across = unit(np.cross(light_direction, (0.3, 0.1, 0.9)))
    axes = np.stack([across, np.cross(light_direction, across), -light_direction]) / 1.3
    return np.vstack([np.c_[axes, -axes @ center], (0, 0, 0, 1)])


class Renderer:
    """Renders square images of `size` pixels. Only the thread that created it may use it."""

    def __init__(self, clothing: ClothingGenerator, size: int) -> None:
        # torch's compiler bundles an LLVM that crashes if it is loaded after Mesa's.
        import moderngl
        import torch._dynamo  # noqa: F401

        self.clothing, self.size = clothing, size
        self.gl = gl = moderngl.create_context(standalone=True, backend="egl")  # type: ignore[arg-type]
        gl.enable(moderngl.DEPTH_TEST)
        self.color_program = gl.program(vertex_shader=_VERTEX_SHADER, fragment_shader=_FRAGMENT_SHADER)
        self.depth_program = gl.program(vertex_shader=_DEPTH_VERTEX_SHADER, fragment_shader=_DEPTH_FRAGMENT_SHADER)
        self.vertex_buffer, faces = (
            gl.buffer(reserve=len(clothing.skinning) * 14 * 4),
            gl.buffer(clothing.faces.astype("i4")),
        )
        attributes = "position", "normal", "rest", "clothes", "hair"
        self.mesh = gl.vertex_array(self.color_program, [(self.vertex_buffer, "3f 3f 3f 4f 1f", *attributes)], faces)
        self.shadow_mesh = gl.vertex_array(self.depth_program, [(self.vertex_buffer, "3f 44x", "position")], faces)
        self.texture, self.shadows = (
            gl.texture((TEXTURE_SIZE, TEXTURE_SIZE), 3),
            gl.depth_texture((SHADOW_MAP_SIZE, SHADOW_MAP_SIZE)),
        )
        self.framebuffer, self.shadow_map = gl.simple_framebuffer((size, size)), gl.framebuffer([], self.shadows)
        self.color_program["shadows"] = 1

    def render(self, appearance: Appearance, transforms: np.ndarray, center: np.ndarray, side: float) -> Image.Image:
        """Render `appearance` to an RGBA image.

        transforms: [P, 3, 4], from each part's rest pose to the camera's frame.
        center, side: the square to render, in normalized image coordinates (x/z, y/z).
        """
        outfit, skinning = appearance.outfit, self.clothing.skinning
        blended = (skinning @ transforms.reshape(len(transforms), 12)).reshape(-1, 3, 4)
        posed = np.einsum("vab,vb->va", blended[..., :3], outfit.vertices) + blended[..., 3]
        posed[~outfit.is_drawn] = posed[0]  # degenerate triangles are not drawn
        self.vertex_buffer.write(
            np.hstack([posed, self.clothing.compute_normals(posed), outfit.vertices, outfit.coverage]).astype("f4")
        )
        self.texture.write(appearance.texture.tobytes())

        camera = np.array([[1, 0, -center[0], 0], [0, 1, -center[1], 0], [0, 0, 1.02, -0.404], [0, 0, 1, 0]])
        camera[:2] *= 2 / side
        light = _build_light_matrix(appearance.light_direction, (posed.min(0) + posed.max(0)) / 2)
        keypoints = self.clothing.meshes.keypoints[outfit.body_index]
        uniforms = {
            "camera": camera.T,
            "light": light.T,
            "colors": outfit.materials[:, :3],
            "fabrics": outfit.materials[:, 3:],
            "light_direction": appearance.light_direction,
            "ambient": appearance.ambient,
            "eye": keypoints[Joint.LEFT_EYE],
            "nose": keypoints[Joint.NOSE],
        }
        for name, value in uniforms.items():
            self.color_program[name].write(np.asarray(value, "f4").tobytes())  # type: ignore[union-attr]
        self.depth_program["light"].write(light.T.astype("f4").tobytes())  # type: ignore[union-attr]

        self.shadow_map.use()
        self.shadow_map.clear()
        self.shadow_mesh.render()
        self.framebuffer.use()
        self.framebuffer.clear()
        self.texture.use(0)
        self.shadows.use(1)
        self.mesh.render()
        return Image.frombytes("RGBA", self.framebuffer.size, self.framebuffer.read(components=4))
