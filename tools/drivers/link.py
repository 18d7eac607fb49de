"""link.py VERTEX SHADER... links each shader on the EGL driver at hand, and draws nothing.

It prints lines of JSON: the renderer's name, then what the driver said of each shader.
"""

import json
import signal
import sys
from ctypes import CDLL, CFUNCTYPE, byref, c_char_p, c_int, c_uint, c_void_p, create_string_buffer
from pathlib import Path

EGL_PLATFORM_SURFACELESS, EGL_OPENGL_ES_API = 0x31DD, 0x30A0
EGL_CONTEXT_MAJOR_VERSION, EGL_CONTEXT_OPENGL_DEBUG, EGL_NONE = 0x3098, 0x31B0, 0x3038
GL_RENDERER, GL_LINK_STATUS, GL_DONT_CARE = 0x1F01, 0x8B82, 0x1100
GL_DEBUG_OUTPUT_SYNCHRONOUS = 0x8242
GL_FRAGMENT_SHADER, GL_VERTEX_SHADER, GL_COMPUTE_SHADER = 0x8B30, 0x8B31, 0x91B9
SECONDS_FOR_A_SHADER = 300  # An emulated compiler that has to spill takes minutes.

egl, gl = CDLL("libEGL.so.1"), CDLL("libGLESv2.so.2")
messages: list[str] = []
# Mesa's compilers send their statistics as debug messages.
listener = CFUNCTYPE(None, c_uint, c_uint, c_uint, c_uint, c_int, c_char_p, c_void_p)(
    lambda *arguments: messages.append(arguments[5].decode(errors="replace")))


def open_context() -> str:
    egl.eglGetPlatformDisplay.restype = egl.eglCreateContext.restype = c_void_p
    gl.glGetString.restype = c_char_p
    display = c_void_p(egl.eglGetPlatformDisplay(EGL_PLATFORM_SURFACELESS, None, None))
    attributes = (c_int * 5)(EGL_CONTEXT_MAJOR_VERSION, 3, EGL_CONTEXT_OPENGL_DEBUG, 1, EGL_NONE)
    if not (egl.eglInitialize(display, None, None) and egl.eglBindAPI(EGL_OPENGL_ES_API)
            and (context := egl.eglCreateContext(display, None, None, attributes))
            and egl.eglMakeCurrent(display, None, None, c_void_p(context))):
        sys.exit(f"no OpenGL ES 3 context: EGL error {egl.eglGetError():#x}")
    gl.glEnable(GL_DEBUG_OUTPUT_SYNCHRONOUS)
    gl.glDebugMessageControl(GL_DONT_CARE, GL_DONT_CARE, GL_DONT_CARE, 0, None, 1)
    gl.glDebugMessageCallback(listener, None)
    return str(gl.glGetString(GL_RENDERER).decode())


def link(stages: dict[int, bytes]) -> str | None:
    """Gives the log if that fails."""
    program = gl.glCreateProgram()
    for stage, source in stages.items():
        shader = gl.glCreateShader(stage)
        gl.glShaderSource(shader, 1, byref(c_char_p(source)), None)
        gl.glCompileShader(shader)
        gl.glAttachShader(program, shader)
        gl.glDeleteShader(shader)
    gl.glLinkProgram(program)
    linked, log = c_int(), create_string_buffer(4096)
    gl.glGetProgramiv(program, GL_LINK_STATUS, byref(linked))
    gl.glGetProgramInfoLog(program, len(log), None, log)
    gl.glDeleteProgram(program)
    return None if linked.value else log.value.decode(errors="replace")


def main() -> None:
    vertex, *shaders = map(Path, sys.argv[1:])
    print(json.dumps(open_context()), flush=True)
    for path in shaders:
        source = path.read_bytes()
        version = source.partition(b"\n")[0]
        messages.clear()
        signal.alarm(SECONDS_FOR_A_SHADER)
        error = link({GL_COMPUTE_SHADER: source} if path.suffix == ".comp" else {
            GL_VERTEX_SHADER: version + b"\n" + vertex.read_bytes(), GL_FRAGMENT_SHADER: source})
        print(json.dumps({"error": error, "messages": messages}), flush=True)


if __name__ == "__main__":
    main()
