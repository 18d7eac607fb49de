// A fragment shader cannot scatter, so each block of its tile goes to a target of its own.
#define HAS_TARGETS

layout(location = 0) out uvec4 out_block0;
layout(location = 1) out uvec4 out_block1;
layout(location = 2) out uvec4 out_block2;
layout(location = 3) out uvec4 out_block3;
