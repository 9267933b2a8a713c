// Prices of European options, in doubles: the maths library's log, exp, sqrt and erfc.
#include "application.cuh"

__host__ __device__ double2 option_prices(double spot, double strike, double years) {
    const double rate = 0.02, volatility = 0.3;
    double spread = volatility * sqrt(years);
    double d1 = (log(spot / strike) + (rate + 0.5 * volatility * volatility) * years) / spread;
    double discounted = strike * exp(-rate * years);
    double call = spot * 0.5 * erfc(-d1 * M_SQRT1_2) - discounted * 0.5 * erfc((spread - d1) * M_SQRT1_2);
    return {call, call - spot + discounted};
}

__global__ void black_scholes(const double *spot, const double *strike, const double *years, double *call, double *put,
                              size_t n) {
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x) {
        double2 prices = option_prices(spot[i], strike[i], years[i]);
        call[i] = prices.x;
        put[i] = prices.y;
    }
}

struct BlackScholes : Application {
    Array<double> spot, strike, years, call, put;

    explicit BlackScholes(int n) : call(n), put(n) {
        for (int i = 0; i < n; i++)
            spot.push_back(uniform(5, 50)), strike.push_back(uniform(1, 100)), years.push_back(uniform(0.25, 10));
        spot.upload(), strike.upload(), years.upload();
    }
    void launch() override {
        black_scholes<<<256, 256>>>(spot.device, strike.device, years.device, call.allocate(), put.allocate(),
                                    call.size());
    }
    void verify() override {
        call.download(), put.download();
        for (size_t i = 0; i < call.size(); i++) {
            double2 wanted = option_prices(spot[i], strike[i], years[i]);
            expect(call[i], wanted.x, 1e-10), expect(put[i], wanted.y, 1e-10);
        }
    }
};
