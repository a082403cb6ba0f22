//! Two declared plugins: `Weather` has an instance, and `Units` needs none.

use foundry_runtime::prelude::*;

pub(crate) struct Weather {
    /// One line for each city: its name, degrees Celsius and the sky.
    pub(crate) readings: &'static str,
}

impl Weather {
    /// Gets the weather in a city.
    #[kernel_function(name = "get_weather")]
    #[agent_function(name = "get_weather")]
    pub(crate) fn current(
        &self,
        /// The city to look up.
        city: &str,
        /// Whether to give degrees Fahrenheit.
        #[param(default = false)]
        fahrenheit: bool,
    ) -> Result<String, ToolError> {
        for line in self.readings.lines() {
            if let [name, celsius, sky] = line.split(',').collect::<Vec<_>>()[..]
                && name.eq_ignore_ascii_case(city)
            {
                return Ok(match fahrenheit {
                    true => format!("{:.0}°F, {sky}", Units::to_fahrenheit(celsius.parse()?)),
                    false => format!("{celsius}°C, {sky}"),
                });
            }
        }
        Err(ToolError::new(format!("There is no reading for {city}.")))
    }
}

pub(crate) struct Units;

impl Units {
    /// Converts a temperature to Fahrenheit.
    #[kernel_function]
    pub(crate) fn to_fahrenheit(
        /// Degrees Celsius.
        celsius: f64,
    ) -> f64 {
        celsius * 1.8 + 32.0
    }
}
