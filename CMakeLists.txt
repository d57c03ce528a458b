cmake_minimum_required(VERSION 3.25)
project(Levada VERSION 0.1.0 LANGUAGES CXX)
