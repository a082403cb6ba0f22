//! The interval around a pass rate, and the test of a difference between two.

/// The normal distribution's 97.5th percentile.
const Z: f64 = 1.959_963_984_540_054;

/// The most steps that the exact test may take. Past it, thousands of cases have changed.
const EXACT_STEPS: u64 = 20_000_000;

/// The 95% Wilson score interval around `rate`, from `cases` independent cases.
///
/// A case that passes some of its repeats counts as a fraction. Such a share varies no more than a
/// pass or a fail with the same mean does, so the interval errs on the wide side.
pub(crate) fn wilson(rate: f64, cases: usize) -> (f64, f64) {
    if cases == 0 {
        return (0.0, 1.0);
    }
    let n = cases as f64;
    let centre = rate + Z * Z / (2.0 * n);
    let half = Z * (rate * (1.0 - rate) / n + Z * Z / (4.0 * n * n)).sqrt();
    let scale = 1.0 + Z * Z / n;
    let low = if rate == 0.0 {
        0.0
    } else {
        (centre - half) / scale
    };
    let high = if rate == 1.0 {
        1.0
    } else {
        (centre + half) / scale
    };
    (low, high)
}

/// The two-sided p-value of a paired permutation test: how often the `differences` would add up to
/// at least as much, were the sign of each a coin toss. With differences of one size, as without
/// repeats, that is McNemar's exact test.
pub(crate) fn paired_p_value(differences: &[i64]) -> f64 {
    let sizes = differences.iter().map(|d| d.unsigned_abs());
    let unit = sizes.clone().fold(0, gcd);
    if unit == 0 {
        return 1.0;
    }
    let sizes: Vec<u64> = sizes
        .filter(|&size| size > 0)
        .map(|size| size / unit)
        .collect();
    let total = sizes.iter().copied().fold(0, u64::saturating_add);
    let gains = differences
        .iter()
        .filter(|&&d| d > 0)
        .map(|d| d.unsigned_abs() / unit);
    let gained = gains.fold(0, u64::saturating_add);
    let smaller_side = gained.min(total - gained);
    let tail = if (sizes.len() as u64).saturating_mul(smaller_side) <= EXACT_STEPS {
        exact_tail(&sizes, smaller_side as usize)
    } else {
        let spread = sizes
            .iter()
            .map(|&size| (size as f64).powi(2))
            .sum::<f64>()
            .sqrt()
            / 2.0;
        normal_tail((total as f64 / 2.0 - smaller_side as f64 - 0.5) / spread)
    };
    (2.0 * tail).min(1.0)
}

/// The chance that the sizes which win a coin toss add up to at most `most`.
fn exact_tail(sizes: &[u64], most: usize) -> f64 {
    let mut chances = vec![0.0; most + 1];
    chances[0] = 1.0;
    for &size in sizes {
        for sum in (0..=most).rev() {
            let with = sum
                .checked_sub(size as usize)
                .map_or(0.0, |rest| chances[rest]);
            chances[sum] = (chances[sum] + with) / 2.0;
        }
    }
    chances.iter().sum()
}

/// The chance that a standard normal value is above `z`, by Simpson's rule.
fn normal_tail(z: f64) -> f64 {
    const STEPS: u32 = 2000;
    let width = 12.0 / f64::from(STEPS);
    let weighted = |step: u32| {
        let x = z + f64::from(step) * width;
        let weight = if step == 0 || step == STEPS {
            1
        } else {
            2 + 2 * (step % 2)
        };
        f64::from(weight) * (-x * x / 2.0).exp()
    };
    (0..=STEPS).map(weighted).sum::<f64>() * width / 3.0 / std::f64::consts::TAU.sqrt()
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// From `proportion_confint(method="wilson")` in statsmodels 0.15.
    #[test]
    fn the_interval_is_that_of_statsmodels() {
        for (passed, cases, low, high) in [
            (0.0, 1, 0.0, 0.793_450_685_622_762_7),
            (1.0, 1, 0.206_549_314_377_237_4, 1.0),
            (18.0, 20, 0.698_966_354_771_512_7, 0.972_133_518_786_231_8),
            (20.0, 20, 0.838_874_841_947_180_4, 1.0),
            (7.5, 10, 0.442_181_424_278_549_84, 0.919_052_175_790_005_6),
            (
                9000.0,
                10_000,
                0.893_965_631_474_089_3,
                0.905_727_169_829_369_5,
            ),
        ] {
            let found = wilson(passed / cases as f64, cases);
            assert!(
                (found.0 - low).abs() + (found.1 - high).abs() < 1e-12,
                "{found:?}"
            );
        }
    }

    /// From `mcnemar(exact=True)` in statsmodels 0.15. The last two are past the exact test's limit.
    #[test]
    fn without_repeats_the_test_is_mcnemars() {
        for (better, worse, expected, tolerance) in [
            (0, 0, 1.0, 0.0),
            (1, 0, 1.0, 0.0),
            (5, 0, 0.0625, 0.0),
            (0, 6, 0.031_25, 0.0),
            (3, 3, 1.0, 0.0),
            (8, 2, 0.109_375, 0.0),
            (60, 40, 0.056_887_933_640_980_89, 1e-12),
            (5100, 4900, 0.046_585_527_704_946_45, 1e-3),
            (5300, 4700, 2.076_033_695_920_612e-9, 2e-2),
        ] {
            let found = paired_p_value(&[vec![1; better], vec![0; 7], vec![-1; worse]].concat());
            assert!(
                (found / expected - 1.0).abs() <= tolerance,
                "{better}, {worse}: {found}"
            );
        }
    }

    /// From `permutation_test(permutation_type="samples", n_resamples=inf)` of the sum, in SciPy 1.17.
    #[test]
    fn with_repeats_the_test_is_that_of_scipy() {
        assert_eq!(
            paired_p_value(&[3, -1, 2, 2, 0, 5, -2, 4, 1, 3]),
            0.058_593_75
        );
        assert_eq!(paired_p_value(&[-6, -6, -4, 2, -2, -6, -4, -2]), 0.031_25);
        assert_eq!(
            paired_p_value(&[-9, -9, -9, 1, 1, 1, 1, 1, 1, 1, 1, 1]),
            0.251_464_843_75
        );
    }
}
