// The median filters beside NPP's.
#include "../../recipes/median.cu"
#include "npp.cuh"

static void with_npp(Problem& p) {
  static Npp8u* room;
  int step = p.width * sizeof(float);
  NppiSize size{p.width, p.height}, window{SIDE, SIDE};
  if (!room) {
    Npp32u bytes;
    CHECK(nppiFilterMedianBorderGetBufferSize_32f_C1R_Ctx(size, window, &bytes,
                                                          NPP_BORDER_REPLICATE, npp_context()));
    CHECK(cudaMalloc(&room, bytes + 1));
  }
  CHECK(nppiFilterMedianBorder_32f_C1R_Ctx(p.pixels, step, size, {0, 0}, p.out, step, size, window,
                                           {RADIUS, RADIUS}, room, NPP_BORDER_REPLICATE,
                                           npp_context()));
}

static auto added = peers<Problem> = {{"npp", with_npp, "", "nppiFilterMedianBorder"}};
